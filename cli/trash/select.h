/*
 * select.h
 *		Which entries of the trash the command line means.
 */
#ifndef TRASH_SELECT_H
#define TRASH_SELECT_H

#include "choose/options.h"
#include "trash/record.h"

/* An entry must meet all that is given. */
typedef struct Selection
{
	ChoiceSettings patterns; /* for pattern_options; they match the old names */
	const char *run;
	bool last;
	const char *older_than;
	bool anyones; /* also those whose author's rights we lack */
} Selection;

/* --run; it fills a Selection. */
extern const OptionGroup run_choice_options;

extern bool selection_has_patterns(const Selection *selection);
extern const char *trash_last_run(const Trash *trash);
extern bool trash_select(Trash *trash, PGconn *conn, const Selection *selection);
extern void trash_select_finish(const Selection *selection);

#endif /* TRASH_SELECT_H */
