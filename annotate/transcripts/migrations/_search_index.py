"""Each database's own full-text index of `TranscriptWords`, which the database keeps up by itself.

The migration and a first start both run this. A later migration that makes SQLite copy that table drops the triggers.
"""

from django.db.backends.base.base import BaseDatabaseWrapper

_ADD = "INSERT INTO transcripts_search (rowid, words) VALUES (new.transcript_id, new.words);"
_REMOVE = """
    INSERT INTO transcripts_search (transcripts_search, rowid, words) VALUES ('delete', old.transcript_id, old.words);
    UPDATE transcripts_search_sweep SET deleted = deleted + 1;
"""
_CREATE = {
    "sqlite": [
        """CREATE VIRTUAL TABLE transcripts_search USING fts5(
            words, content=transcripts_transcriptwords, content_rowid=transcript_id,
            tokenize=ascii, detail=none, columnsize=0
        )""",
        # Merging sixteen segments at a time, and not four, copies each term half as often.
        "INSERT INTO transcripts_search (transcripts_search, rank) VALUES ('automerge', 16), ('crisismerge', 64)",
        "CREATE TABLE transcripts_search_sweep (deleted integer NOT NULL, swept integer NOT NULL)",
        "INSERT INTO transcripts_search_sweep VALUES (0, 0)",
        f"CREATE TRIGGER transcripts_search_add AFTER INSERT ON transcripts_transcriptwords BEGIN {_ADD} END",
        f"CREATE TRIGGER transcripts_search_remove AFTER DELETE ON transcripts_transcriptwords BEGIN {_REMOVE} END",
    ],
    "postgresql": [
        # A tsvector holds 1 MB. A larger transcript has the one term *, which every search asks for and then checks.
        # The cost keeps the planner from working out every row's terms in place of using the index.
        """CREATE FUNCTION transcripts_terms(words text) RETURNS tsvector LANGUAGE plpgsql IMMUTABLE COST 10000 AS $$
        BEGIN
            RETURN array_to_tsvector(
                CASE WHEN octet_length(words) < 1000000 THEN string_to_array(ltrim(words), ' ') ELSE ARRAY['*'] END
            );
        END $$""",
        "CREATE INDEX transcripts_search ON transcripts_transcriptwords USING gin (transcripts_terms(words))",
        "ALTER INDEX transcripts_search ALTER COLUMN 1 SET STATISTICS 0",  # Or each ANALYZE works out 30,000 rows.
    ],
}
_DROP = {
    "sqlite": [
        "DROP TRIGGER transcripts_search_add",
        "DROP TRIGGER transcripts_search_remove",
        "DROP TABLE transcripts_search",
        "DROP TABLE transcripts_search_sweep",
    ],
    "postgresql": ["DROP FUNCTION transcripts_terms CASCADE"],
}


def create_search_index(database: BaseDatabaseWrapper) -> None:
    for statement in _CREATE[database.vendor]:
        database.cursor().execute(statement)


def drop_search_index(database: BaseDatabaseWrapper) -> None:
    for statement in _DROP[database.vendor]:
        database.cursor().execute(statement)
