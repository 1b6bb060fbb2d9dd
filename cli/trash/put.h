/*
 * put.h
 *		Putting relations in the trash: "drop --trash".
 */
#ifndef TRASH_PUT_H
#define TRASH_PUT_H

#include "pipeline/pipeline.h"

/* put.c */
extern ExitCode drop_to_trash(PipelineSettings *settings);

/* review.c */
extern void forget_trashed_dependents(Graph *graph, PGconn *conn);
extern void review_for_trash(Plan *plan, PGconn *conn);

#endif /* TRASH_PUT_H */
