/*
 * findings.h
 *		What the "status" command has learned.
 */
#ifndef FINDINGS_H
#define FINDINGS_H

#include "libpq-fe.h"

typedef enum Answer
{
	ANSWER_UNKNOWN,
	ANSWER_NO,
	ANSWER_YES
} Answer;

/* A result is NULL where we could not look. */
typedef struct Findings
{
	PGresult *server;
	PGresult *settings;
	PGresult *status;
	PGresult *paths;
	PGresult *queue;
	PGresult *pending_detaches;

	bool loaded;
	bool old_library; /* release 1.0, which lacks the read-only settings */
	bool enabled;
	const char *passive_reason;
	bool every_path_off;
	const char *paths_without_worker; /* as a list; empty if none */
	bool working;
	Answer listed_first;
	Answer release_checked;
	int release; /* as server_version_num */
	int checked_release;
	bool with_citus;
	int64 pool_bytes;
} Findings;

extern void findings_gather(PGconn *conn, Findings *findings);
extern const char *findings_setting(const Findings *findings, const char *name);
extern const char *named_field(const PGresult *result, int row, const char *name);
extern bool named_field_is(const PGresult *result, int row, const char *name, const char *value);

#endif /* FINDINGS_H */
