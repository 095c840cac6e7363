-- TEXT and BIGINT alone, so that one schema serves SQLite and PostgreSQL.

-- One row. Every write locks it first, so `seq` and event ids follow the order of commits.
CREATE TABLE head (
    seq BIGINT NOT NULL,
    body TEXT NOT NULL
);
INSERT INTO head (seq, body) VALUES (0, '{}');

-- Addons and HealthRules.
CREATE TABLE definitions (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (kind, name)
);

CREATE TABLE clusters (
    name TEXT NOT NULL PRIMARY KEY,
    seq BIGINT NOT NULL,
    epoch BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX clusters_by_seq ON clusters (seq);

-- An addon's verdict on a cluster, without its resources. An empty body marks one that is gone.
CREATE TABLE states (
    cluster TEXT NOT NULL,
    addon TEXT NOT NULL,
    seq BIGINT NOT NULL,
    body TEXT NOT NULL,
    conditions TEXT NOT NULL,
    PRIMARY KEY (cluster, addon)
);
CREATE INDEX states_by_seq ON states (seq);

CREATE TABLE resources (
    cluster TEXT NOT NULL,
    addon TEXT NOT NULL,
    resource TEXT NOT NULL,
    digest BIGINT NOT NULL,
    clock TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (cluster, addon, resource)
);

-- `supersedes` is the row before of the same addon and cluster; `ends` is 1 on their last.
CREATE TABLE history (
    id BIGINT NOT NULL PRIMARY KEY,
    happened_at BIGINT NOT NULL,
    addon TEXT NOT NULL,
    cluster TEXT NOT NULL,
    supersedes BIGINT NOT NULL,
    ends BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX history_by_pair ON history (addon, cluster, happened_at, id);

-- Times in which no hub could write.
CREATE TABLE gaps (
    began_at BIGINT NOT NULL PRIMARY KEY,
    ended_at BIGINT NOT NULL
);

CREATE TABLE leases (
    id BIGINT NOT NULL PRIMARY KEY,
    renewed_at BIGINT NOT NULL,
    valid_until BIGINT NOT NULL
);

-- Work that one hub does for all, for as long as its lease holds.
CREATE TABLE duties (
    name TEXT NOT NULL PRIMARY KEY,
    lease BIGINT NOT NULL
);

CREATE TABLE authorities (
    seq BIGINT NOT NULL PRIMARY KEY,
    certificate TEXT NOT NULL,
    private_key TEXT NOT NULL
);

CREATE TABLE join_tokens (
    hash TEXT NOT NULL PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    body TEXT NOT NULL
);

-- Keys of removed clusters, which no token from before `seq` can bring back.
CREATE TABLE voided_keys (
    hash TEXT NOT NULL PRIMARY KEY,
    seq BIGINT NOT NULL
);

CREATE TABLE tokens (
    name TEXT NOT NULL PRIMARY KEY,
    hash TEXT NOT NULL,
    body TEXT NOT NULL
);

-- Alerts that fire or may yet, by the hash of their topic. `notice` is empty until one fires.
CREATE TABLE alerts (
    topic TEXT NOT NULL PRIMARY KEY,
    notice TEXT NOT NULL,
    body TEXT NOT NULL
);

-- Notices that a receiver has still to take.
CREATE TABLE outbox (
    receiver TEXT NOT NULL,
    id BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (receiver, id)
);
