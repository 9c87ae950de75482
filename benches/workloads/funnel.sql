-- A view, a cart and a purchase within half an hour, whatever comes between them.
SELECT * FROM Visit MATCH_RECOGNIZE (
    PARTITION BY who ORDER BY ts
    MEASURES V.ts AS viewed, B.ts AS bought, COUNT(*) AS n
    PATTERN (V X*? C X*? B) WITHIN INTERVAL '30' MINUTE
    DEFINE V AS step = 'view', C AS step = 'cart', B AS step = 'buy'
)
