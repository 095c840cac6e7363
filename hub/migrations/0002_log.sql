-- Verdicts move from the tables `states` and `resources` to a log with checkpoints.
-- The hub converts their rows before it serves, and then drops those two tables.

-- A hub of schema 1 that is still running would write behind the log's back.
-- Under the new name it can neither write nor answer, and its verdicts turn stale.
ALTER TABLE head RENAME TO commit_head;
UPDATE leases SET valid_until = renewed_at;

-- What each commit changed about clusters. `stamp` is random, and `previous` is the stamp of the row
-- before. That shows a gap, and a database that went back in time and uses numbers again.
-- Here and in a checkpoint, the body is JSON that is compressed with LZ4, in Base64.
CREATE TABLE log (
    seq BIGINT NOT NULL PRIMARY KEY,
    stamp BIGINT NOT NULL,
    previous BIGINT NOT NULL,
    body TEXT NOT NULL
);

-- A cluster's verdicts as of the commit `seq`. Later rows of the log apply on top.
CREATE TABLE checkpoints (
    cluster TEXT NOT NULL PRIMARY KEY,
    seq BIGINT NOT NULL,
    body TEXT NOT NULL
);

DROP INDEX clusters_by_seq;

-- New rows go to the end of their addon's range, so that an outage writes few pages.
DROP INDEX history_by_pair;
CREATE INDEX history_by_addon ON history (addon, happened_at, cluster, id);

-- The clusters of an alert, in parts, so that a change to one rewrites few of the others.
CREATE TABLE alert_clusters (
    topic TEXT NOT NULL,
    part BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (topic, part)
);
