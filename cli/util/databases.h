/*
 * databases.h
 *		The databases that a command works in: one, or with --all every one.
 */
#ifndef DATABASES_H
#define DATABASES_H

#include "util/session.h"

typedef struct DatabaseList
{
	const Settings *settings;
	Database *items;
	int count;
} DatabaseList;

/* Inside the loop, errors and warnings name the database if --all is given.  Do not break out. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument declares a variable */
#define foreach_database(database, list)                                                           \
	for (Database *database = databases_visit(list, 0); database != NULL;                          \
		 database = databases_visit(list, database->number + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

extern DatabaseList databases_list(const Settings *settings);
extern Database *databases_visit(const DatabaseList *list, int number);
extern const char *databases_only_name(const DatabaseList *list);

#endif /* DATABASES_H */
