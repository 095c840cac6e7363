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

-- Times in which a cluster was stale or lost. A row is written when it is heard again.
CREATE TABLE unheard (
    id BIGINT NOT NULL PRIMARY KEY,
    cluster TEXT NOT NULL,
    began_at BIGINT NOT NULL,
    ended_at BIGINT NOT NULL
);
CREATE INDEX unheard_by_end ON unheard (ended_at);

-- Every notice that was raised, whether or not any receiver takes it.
CREATE TABLE notices (
    id BIGINT NOT NULL PRIMARY KEY,
    raised_at BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX notices_by_time ON notices (raised_at);

-- The receivers that the leader last had, so that a new one can be told of what fires already.
CREATE TABLE receivers (
    receiver TEXT NOT NULL PRIMARY KEY
);

-- Incidents of the fleet. An open one has the largest `ended_at`. Its `members` are packed.
-- `addons` and `clusters` list names, each between spaces.
CREATE TABLE incidents (
    id BIGINT NOT NULL PRIMARY KEY,
    ended_at BIGINT NOT NULL,
    addons TEXT NOT NULL,
    clusters TEXT NOT NULL,
    summary TEXT NOT NULL,
    members TEXT NOT NULL
);
CREATE INDEX incidents_by_end ON incidents (ended_at);

-- `after_event` is the last row of history before the commit that made it.
CREATE TABLE image_changes (
    id BIGINT NOT NULL PRIMARY KEY,
    happened_at BIGINT NOT NULL,
    after_event BIGINT NOT NULL,
    addon TEXT NOT NULL,
    cluster TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX image_changes_by_time ON image_changes (happened_at);

-- The sums of each day of UTC, by its first moment: Protobuf, compressed with LZ4, in Base64.
CREATE TABLE days (
    began_at BIGINT NOT NULL PRIMARY KEY,
    body TEXT NOT NULL
);

-- `replaced` is the kind of the definition that the entry changed or deleted, or empty.
-- That definition had stood since `replaced_since`. Reports learn past labels and silences from these.
CREATE TABLE audit (
    id BIGINT NOT NULL PRIMARY KEY,
    happened_at BIGINT NOT NULL,
    refused BIGINT NOT NULL,
    replaced TEXT NOT NULL,
    replaced_since BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX audit_by_time ON audit (happened_at);
CREATE INDEX audit_by_replaced ON audit (replaced, happened_at);
CREATE INDEX audit_by_outcome ON audit (refused, id);
