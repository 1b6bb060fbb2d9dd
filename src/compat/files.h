/*
 * files.h
 *		Relation files and the storage manager, on every supported server.
 */
#ifndef FASTDROP_COMPAT_FILES_H
#define FASTDROP_COMPAT_FILES_H

#include "access/xact.h"
#include "miscadmin.h"
#include "access/xlogreader.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/md.h"
#include "storage/proc.h"
#include "storage/smgr.h"
#include "storage/sync.h"
#include "utils/rel.h"

#include "compat/version.h"

/* Older minor releases lack these, and the library must load there to say so. */
#if PG_VERSION_NUM < 180000
#pragma weak smgrtruncate2
#pragma weak CheckRelationOidLockedByMe
#endif

#if PG_VERSION_NUM < 160000
typedef RelFileNode RelFileLocator;
typedef RelFileNodeBackend RelFileLocatorBackend;
typedef Oid RelFileNumber;

#define RelFileLocatorEquals RelFileNodeEquals
#define rd_locator rd_node
#define rd_newRelfilelocatorSubid rd_newRelfilenodeSubid
#define smgr_rlocator smgr_rnode
#define xlocators xnodes
#define XACT_XINFO_HAS_RELFILELOCATORS XACT_XINFO_HAS_RELFILENODES
#define DropRelationsAllBuffers DropRelFileNodesAllBuffers
#define RelationMapOidToFilenumber RelationMapOidToFilenode

#define LocatorTablespace(locator) ((locator).spcNode)
#define LocatorDatabase(locator) ((locator).dbNode)
#define LocatorNumber(locator) ((locator).relNode)
#define LocatorField(holder) ((holder).rnode) /* of a FileTag or an xl_smgr_truncate */
#else
#define LocatorTablespace(locator) ((locator).spcOid)
#define LocatorDatabase(locator) ((locator).dbOid)
#define LocatorNumber(locator) ((locator).relNumber)
#define LocatorField(holder) ((holder).rlocator)
#endif

#if PG_VERSION_NUM < 170000
typedef BackendId ProcNumber;
#define INVALID_PROC_NUMBER InvalidBackendId
#define ProcNumberForTempRelations() BackendIdForTempRelations()
#define MyBackendIndex() (MyBackendId - 1)
#else
#define MyBackendIndex() MyProcNumber
#endif

/* Write the path of a fork's first segment to a buffer of MAXPGPATH bytes. */
static inline void
compat_fork_path(char *path, RelFileLocator locator, ProcNumber owner, ForkNumber fork)
{
#if PG_VERSION_NUM < 180000
	char *allocated = relpathbackend(locator, owner, fork);

	strlcpy(path, allocated, MAXPGPATH);
	pfree(allocated);
#else
	RelPathStr built = relpathbackend(locator, owner, fork);

	strlcpy(path, built.str, MAXPGPATH);
#endif
}

/* The server's own discard and truncate, in the form that a critical section may call. */
#if PG_VERSION_NUM < 180000
#define compat_smgrtruncate smgrtruncate2
#else
#define compat_smgrtruncate smgrtruncate
#endif

/* The server has no name for the type of rm_redo. */
typedef void (*RedoFunction)(XLogReaderState *record);

#endif /* FASTDROP_COMPAT_FILES_H */
