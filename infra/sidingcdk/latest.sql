WITH latest AS (
  -- One letter for each message, chosen as the CLI chooses it.
  SELECT * FROM (
    SELECT *,
      -- Without their Z, these times sort as text.
      replace(failed_at, 'Z', '') AS failed_utc,
      row_number() OVER (
        PARTITION BY consumer, id
        ORDER BY replay DESC, reason = 'redriven', replace(failed_at, 'Z', '') DESC
      ) AS place
    FROM letters
    -- Only these days are read. Add AND consumer = '...' to read less.
    WHERE "date" >= CAST(CAST(current_date - INTERVAL '30' DAY AS date) AS varchar)
      -- An erased letter leaves an empty line, which may be read as a row of nulls.
      AND id IS NOT NULL
  ) AS copies
  WHERE place = 1
)
