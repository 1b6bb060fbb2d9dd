/*
 * internal.h
 *		What the files of this folder share.  Nothing outside calls them.
 *
 * A function that returns a string returns NULL if all is well, and otherwise a
 * doubt: a reason why no file may be removed.
 */
#ifndef FASTDROP_ORPHANS_INTERNAL_H
#define FASTDROP_ORPHANS_INTERNAL_H

#include <sys/stat.h>

#include "datatype/timestamp.h"
#include "utils/hsearch.h"

#include "compat/files.h"

typedef enum SuspectKind
{
	SUSPECT_RELATION,
	SUSPECT_TEMP_RELATION,
	SUSPECT_DATABASE
} SuspectKind;

typedef struct SuspectKey
{
	SuspectKind kind;
	Oid tablespace;
	Oid number; /* of the file, or the OID of the database */
} SuspectKey;

/* All the files of one number, or a database's folder, until an owner is found. */
typedef struct Suspect
{
	SuspectKey key;
	bool cleared;		/* it has or may have an owner, or has changed under us */
	const char *reason; /* why it can only be reported, or NULL */

	char *path;			  /* of the main fork's first segment, if there is one */
	struct stat identity; /* of that file, when it was listed */
	int64 bytes;
	TimestampTz modified;
	uint32 segments[MAX_FORKNUM + 1];	  /* how many each fork has */
	uint32 segments_end[MAX_FORKNUM + 1]; /* one more than the highest */
} Suspect;

typedef struct Listing
{
	HTAB *suspects;
	List *tablespaces; /* the OIDs of all that were searched */
} Listing;

/* listing.c */
extern Listing listing_make(void);
extern Suspect *listing_find(const Listing *listing, SuspectKind kind, Oid tablespace, Oid number);
extern List *listing_remaining(const Listing *listing);
extern bool listing_reaches_other_databases(const Listing *listing);
extern void listing_clear_changed(const Listing *listing);
extern int64 listing_folder_bytes(const char *folder);

/* owners.c */
extern void owners_clear_possible(const Listing *listing);
extern const char *owners_clear_committed(const Listing *listing);

/* creators.c */
extern const char *creators_wait(bool in_all_databases);
extern const char *creators_find_prepared(bool in_all_databases);
extern TimestampTz creators_oldest_start(void);

#endif /* FASTDROP_ORPHANS_INTERNAL_H */
