/*
 * remedy.h
 *		The commands that give space back.
 */
#ifndef REMEDY_H
#define REMEDY_H

#include "cmd/space/survey.h"

/* What decides how a table can be vacuumed or rewritten. */
typedef struct Rewritable
{
	const char *name;
	const char *as_literals; /* its schema and its name, as two arguments */
	bool has_children;
	bool has_key; /* it is a logged table of the user's with an identity index */
} Rewritable;

extern Remedy program_remedy(const Survey *survey, const char *const *arguments, const char *locks);
extern Remedy tail_remedy(const Survey *survey, const Rewritable *table, bool only_trim);
extern Remedy rewrite_remedy(const Survey *survey, const Rewritable *table, int64 room);
extern Remedy reindex_remedy(const char *index, bool online, int64 room);

#endif /* REMEDY_H */
