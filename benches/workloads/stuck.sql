-- Every row is an A, and no B comes.
SELECT * FROM Sample MATCH_RECOGNIZE (
    ORDER BY ts
    MEASURES COUNT(*) AS n
    PATTERN (A+ B)
    DEFINE A AS x = 0, B AS x = 1
)
