/*
 * preview.h
 *		The look of the tables in a preview, for other listings to share.
 */
#ifndef PREVIEW_H
#define PREVIEW_H

#include "fe_utils/print.h"

extern const printTableOpt table_style;

#endif /* PREVIEW_H */
