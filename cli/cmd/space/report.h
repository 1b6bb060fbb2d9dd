/*
 * report.h
 *		The output of the "space" command.
 */
#ifndef SPACE_REPORT_H
#define SPACE_REPORT_H

#include "cmd/space/waste.h"
#include "util/databases.h"

/* The lines must be sorted.  Only the first "top" are shown, but all count in the total. */
extern void space_print_text(const SpaceReport *report, const DatabaseList *databases, uint32 top);
extern void space_print_json(const SpaceReport *report, const DatabaseList *databases, uint32 top);

#endif /* SPACE_REPORT_H */
