/*
 * purge.h
 *		Dropping for good what is in the trash.
 */
#ifndef TRASH_PURGE_H
#define TRASH_PURGE_H

#include "pipeline/pipeline.h"
#include "trash/select.h"

extern ExitCode purge_trash(PipelineSettings *settings, const Selection *selection);

#endif /* TRASH_PURGE_H */
