-- Compressing these would cost the server more than all the rest of a write.
ALTER TABLE log ALTER COLUMN body SET STORAGE EXTERNAL;
ALTER TABLE checkpoints ALTER COLUMN body SET STORAGE EXTERNAL;
