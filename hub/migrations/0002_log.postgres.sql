-- The hub has compressed these already.
ALTER TABLE log ALTER COLUMN body SET STORAGE EXTERNAL;
ALTER TABLE checkpoints ALTER COLUMN body SET STORAGE EXTERNAL;
