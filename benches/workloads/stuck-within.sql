-- Every row is both an A and a C, and no B comes.
SELECT * FROM Sample MATCH_RECOGNIZE (
    ORDER BY ts
    MEASURES COUNT(*) AS n
    PATTERN ((A | C)+ B) WITHIN INTERVAL '1' HOUR
    DEFINE A AS x = 0, C AS x < 1, B AS x = 1
)
