/*
 * sources.h
 *		The places where the "space" command looks.  Each adds to the survey's report.
 */
#ifndef SOURCES_H
#define SOURCES_H

#include "cmd/space/survey.h"

/* discarded.c */
extern void survey_discarded(Survey *survey, Vector *tables, bool whole_database);

/* tables.c */
extern void survey_tables(Survey *survey, const Vector *tables);

/* files.c */
typedef struct ServerFiles
{
	bool saw_databases;
	bool saw_deferred;
	bool saw_shared_orphans;
} ServerFiles;

extern void survey_files(Survey *survey, ServerFiles *seen);

#endif /* SOURCES_H */
