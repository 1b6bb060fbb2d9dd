/*
 * relmap.h
 *		The relation maps' files, on every supported server.
 */
#ifndef FASTDROP_COMPAT_RELMAP_H
#define FASTDROP_COMPAT_RELMAP_H

#include "utils/relmapper.h"

#include "compat/version.h"

#if PG_VERSION_NUM < 160000
#define RelationMapOidToFilenumberForDatabase RelationMapOidToFilenodeForDatabase
#endif

#endif /* FASTDROP_COMPAT_RELMAP_H */
