-- A price falls, and then rises.
SELECT * FROM Quote MATCH_RECOGNIZE (
    PARTITION BY symbol ORDER BY ts
    MEASURES STRT.price AS top, LAST(DOWN.price) AS bottom, LAST(UP.ts) AS ended, COUNT(*) AS n
    PATTERN (STRT DOWN+ UP+)
    DEFINE DOWN AS price < PREV(price), UP AS price > PREV(price)
)
