\echo Use "CREATE EXTENSION pg_prof" to load this file. \quit

CREATE FUNCTION prof_page(request text DEFAULT 'cpu_profile') RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;

-- The notes are everyone's queries, so it takes a superuser, or a GRANT from one.
REVOKE ALL ON FUNCTION prof_page(text) FROM PUBLIC;
