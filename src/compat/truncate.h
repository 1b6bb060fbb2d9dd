/*
 * truncate.h
 *		What TRUNCATE calls, on every supported server.
 */
#ifndef FASTDROP_COMPAT_TRUNCATE_H
#define FASTDROP_COMPAT_TRUNCATE_H

#include "catalog/index.h"
#include "commands/tablecmds.h"
#include "storage/bufpage.h"
#include "utils/acl.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat/files.h"

/* Older minor releases lack this, and the library must load there to say so. */
#if PG_VERSION_NUM < 180000
#pragma weak SearchSysCacheLockedCopy1
#endif

#if PG_VERSION_NUM < 160000
#define rd_firstRelfilelocatorSubid rd_firstRelfilenodeSubid
#define RelationSetNewRelfilenumber RelationSetNewRelfilenode
#define compat_owns_relation(relid) pg_class_ownercheck(relid, GetUserId())
#define ExecuteTruncateGuts(rels, relids, logged, behavior, restart, as_owner)                     \
	ExecuteTruncateGuts(rels, relids, logged, behavior, restart)
#else
#define compat_owns_relation(relid) object_ownercheck(RelationRelationId, relid, GetUserId())
#endif

#if PG_VERSION_NUM < 170000
#define reindex_relation(stmt, relid, flags, params) reindex_relation(relid, flags, params)
#endif

/* Before 18 there is no count of frozen pages, and the one that is reset with it stands in. */
#if PG_VERSION_NUM < 180000
#define ClassAllFrozen(form) ((form)->relallvisible)
#define ClassHasMapCounts(form) ((form)->relallvisible != 0)
#define ConstraintIsEnforced(form) true
#define compat_page_is_verified(page, block) PageIsVerifiedExtended(page, block, 0)
#else
#define ClassAllFrozen(form) ((form)->relallfrozen)
#define ClassHasMapCounts(form) ((form)->relallvisible != 0 || (form)->relallfrozen != 0)
#define ConstraintIsEnforced(form) ((form)->conenforced)
#define compat_page_is_verified(page, block) PageIsVerified(page, block, 0, NULL)
#endif

/* Build an index again in its emptied file, as RelationTruncateIndexes() does. */
static inline void
compat_rebuild_index(Relation heap, Relation index, IndexInfo *info)
{
#if PG_VERSION_NUM < 190000
	index_build(heap, index, info, true, false);
#else
	index_build(heap, index, info, true, false, true);
#endif
}

/* Under old_snapshot_threshold, rebuilding an index hides it from older transactions. */
static inline bool
compat_rebuild_sets_checkxmin(void)
{
#if PG_VERSION_NUM < 170000
	return old_snapshot_threshold >= 0;
#else
	return false;
#endif
}

#endif /* FASTDROP_COMPAT_TRUNCATE_H */
