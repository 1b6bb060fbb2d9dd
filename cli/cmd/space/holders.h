/*
 * holders.h
 *		What keeps VACUUM from removing dead rows.
 */
#ifndef HOLDERS_H
#define HOLDERS_H

#include "cmd/space/survey.h"

extern const Holder *oldest_holder(Survey *survey, bool of_catalog);

#endif /* HOLDERS_H */
