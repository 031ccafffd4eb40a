-- A renamed project is still found by these, so that scripts and open tabs keep working.
ALTER TABLE users ADD former_names text[] NOT NULL DEFAULT '{}';
