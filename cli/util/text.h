/*
 * text.h
 *		Text for people.
 */
#ifndef TEXT_H
#define TEXT_H

#define PLURAL(count) ((count) == 1 ? "" : "s")

/* These return one of a few buffers that each thread reuses in turn. */
extern const char *printable(const char *text);
extern const char *json_escaped(const char *text);
extern const char *capitalized(const char *word);
extern const char *pretty_size(int64 bytes);
extern int schema_length(const char *name);

#endif /* TEXT_H */
