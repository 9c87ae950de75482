-- Five or more failures, and then a success.
SELECT * FROM Login MATCH_RECOGNIZE (
    PARTITION BY who ORDER BY ts
    MEASURES FIRST(F.ts) AS began, S.ts AS entered, COUNT(F.*) AS n
    PATTERN (F{5,} S)
    DEFINE F AS NOT ok, S AS ok
)
