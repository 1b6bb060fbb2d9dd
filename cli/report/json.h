/*
 * json.h
 *		Writing JSON: reports for programs, and the lines of the log.
 */
#ifndef JSON_H
#define JSON_H

#include "util/databases.h"

/* One document, while it is being written. */
typedef struct Json
{
	PQExpBuffer text;
	bool is_report; /* it is indented, and printed as it grows */
	int depth;
	bool container_empty;
} Json;

/* Each opens the outermost object.  json_close(json, '}') ends the document. */
extern void json_begin_line(Json *json, PQExpBuffer text);
extern void json_begin_report(Json *json, const char *command, const char *database);
extern void json_begin_run_report(Json *json, const char *command, const DatabaseList *databases,
								  bool complete, double seconds);

/* "key" is NULL inside an array.  A NULL value is written as null. */
extern void json_counts(Json *json, const char *const *keys, const uint32 *counts, size_t length);
extern void json_open(Json *json, const char *key, char bracket);
extern void json_close(Json *json, char bracket);
extern void json_string(Json *json, const char *key, const char *value);
extern void json_literal(Json *json, const char *key, const char *value);
extern void json_bool(Json *json, const char *key, bool value);
extern void json_count(Json *json, const char *key, int64 value);
extern void json_decimal(Json *json, const char *key, double value);

#endif /* JSON_H */
