/*
 * json.h
 *		The report for programs.
 */
#ifndef JSON_H
#define JSON_H

/* "key" is NULL inside an array.  A NULL value is written as null. */
extern void json_begin_report(const char *command);
extern void json_begin_run_report(const char *command, bool complete, double seconds);
extern void json_counts(const char *const *keys, const uint32 *counts, size_t length);
extern void json_open(const char *key, char bracket);
extern void json_close(char bracket);
extern void json_string(const char *key, const char *value);
extern void json_literal(const char *key, const char *value);
extern void json_bool(const char *key, bool value);
extern void json_count(const char *key, int64 value);
extern void json_decimal(const char *key, double value);

#endif /* JSON_H */
