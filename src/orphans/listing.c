/*
 * listing.c
 *		Listing the relation files of this database, and the folders of all.
 *
 * Only a name that the server itself could have made is listed.  Files come and
 * go meanwhile, so one that has vanished is no error.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_tablespace_d.h"
#include "storage/fd.h"
#include "utils/timestamp.h"

#include "orphans/internal.h"

/* Read a number in the server's spelling, and step past it.  Returns 0 if there is none. */
static Oid
read_number(const char **text)
{
	uint64 number = 0;

	if (**text == '0')
		return InvalidOid;
	for (; **text >= '0' && **text <= '9'; (*text)++)
	{
		number = number * 10 + (**text - '0');
		if (number > OID_MAX)
			return InvalidOid;
	}
	return (Oid) number;
}

/* The number that is the whole of a name, or 0. */
static Oid
name_as_number(const char *name)
{
	Oid number = read_number(&name);

	return *name == '\0' ? number : InvalidOid;
}

/* Take apart a name of the form [tN_]NUMBER[_FORK][.SEGMENT], or return false. */
static bool
parse_file_name(const char *name, SuspectKey *key, ForkNumber *fork, uint32 *segment)
{
	key->kind = SUSPECT_RELATION;
	*fork = MAIN_FORKNUM;
	*segment = 0;

	if (*name == 't')
	{
		key->kind = SUSPECT_TEMP_RELATION;
		name += 1 + strspn(name + 1, "0123456789");
		if (*name++ != '_')
			return false;
	}
	key->number = read_number(&name);
	if (*name == '_')
	{
		int length = forkname_chars(name + 1, fork);

		if (length == 0)
			return false;
		name += 1 + length;
	}
	if (*name == '.')
	{
		*segment = name_as_number(name + 1);
		return OidIsValid(key->number) && *segment > 0 && *segment < PG_UINT32_MAX;
	}
	return OidIsValid(key->number) && *name == '\0';
}

/* lstat(), returning false if there is no such file. */
static bool
look_at(const char *path, struct stat *status)
{
	if (lstat(path, status) == 0)
		return true;
	if (errno != ENOENT)
		ereport(ERROR, (errcode_for_file_access(), errmsg("could not stat file \"%s\": %m", path)));
	return false;
}

/* The names in a folder, of which a missing one has none. */
static List *
names_in(const char *folder)
{
	DIR *dir = AllocateDir(folder);
	const struct dirent *entry;
	List *names = NIL;

	if (dir == NULL && (errno == ENOENT || errno == ENOTDIR))
		return NIL;
	while ((entry = ReadDir(dir, folder)) != NULL)
		names = lappend(names, pstrdup(entry->d_name));
	FreeDir(dir);
	return names;
}

/* Count a file or folder towards its suspect.  The first, or a later leading one, names it. */
static Suspect *
add_file(Listing *listing, SuspectKey key, const char *path, const struct stat *status, bool leads)
{
	bool found;
	Suspect *suspect = hash_search(listing->suspects, &key, HASH_ENTER, &found);
	TimestampTz modified = time_t_to_timestamptz(status->st_mtime) + status->st_mtim.tv_nsec / 1000;

	if (!found)
		*suspect = (Suspect){.key = key, .modified = modified};
	if (!found || leads)
	{
		suspect->path = pstrdup(path);
		suspect->identity = *status;
	}
	suspect->bytes += status->st_size;
	suspect->modified = Max(suspect->modified, modified);
	return suspect;
}

/* List this database's relation files in one tablespace. */
static void
list_relations(Listing *listing, Oid tablespace)
{
	const char *folder =
		GetDatabasePath(tablespace == GLOBALTABLESPACE_OID ? InvalidOid : MyDatabaseId, tablespace);
	List *names = names_in(folder);
	ListCell *cell;

	listing->tablespaces = lappend_oid(listing->tablespaces, tablespace);
	foreach(cell, names)
	{
		SuspectKey key = {.tablespace = tablespace};
		char path[MAXPGPATH];
		struct stat status;
		ForkNumber fork;
		uint32 segment;
		Suspect *suspect;

		CHECK_FOR_INTERRUPTS();
		snprintf(path, sizeof(path), "%s/%s", folder, (const char *) lfirst(cell));
		if (!parse_file_name(lfirst(cell), &key, &fork, &segment) || !look_at(path, &status))
			continue;

		suspect = add_file(listing, key, path, &status, fork == MAIN_FORKNUM && segment == 0);
		suspect->segments[fork]++;
		suspect->segments_end[fork] = Max(suspect->segments_end[fork], segment + 1);

		/* The server empties a file before it unlinks it, which would reach the other name. */
		if (!S_ISREG(status.st_mode) || status.st_nlink != 1)
			suspect->reason = "it is a link, or has another name";
	}
	list_free_deep(names);
}

/* List the databases' folders in a tablespace's folder. */
static void
list_databases(Listing *listing, Oid tablespace, const char *folder)
{
	List *names = names_in(folder);
	ListCell *cell;

	foreach(cell, names)
	{
		SuspectKey key = {SUSPECT_DATABASE, tablespace, name_as_number(lfirst(cell))};
		const char *path = psprintf("%s/%s", folder, (const char *) lfirst(cell));
		struct stat status;

		if (OidIsValid(key.number) && look_at(path, &status))
			add_file(listing, key, path, &status, true)->reason =
				"it is the folder of a database that does not exist";
	}
}

/*
 * Say what keeps the server's own removal from a suspect's files.  mdunlink()
 * stops at the first missing segment, and a number whose very first segment is
 * missing counts as free, so a new relation could take it at any moment.
 */
static void
check_form(Suspect *suspect)
{
	bool whole = suspect->segments[MAIN_FORKNUM] > 0;

	for (ForkNumber fork = 0; fork <= MAX_FORKNUM; fork++)
		whole = whole && suspect->segments[fork] == suspect->segments_end[fork];

	if (suspect->key.kind == SUSPECT_TEMP_RELATION)
		suspect->reason = "it is temporary, and the server removes it at its next start";
	else if (suspect->key.kind == SUSPECT_RELATION && !whole)
		suspect->reason = "one of its segments is missing";
}

/* List every relation's files in this database and in "global", and every database's folders. */
Listing
listing_make(void)
{
	HASHCTL layout = {
		.keysize = sizeof(SuspectKey), .entrysize = sizeof(Suspect), .hcxt = CurrentMemoryContext};
	Listing listing = {
		hash_create("pg_fastdrop suspects", 1024, &layout, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
	List *links = names_in("pg_tblspc");
	List *suspects;
	ListCell *cell;

	list_relations(&listing, GLOBALTABLESPACE_OID);
	list_relations(&listing, DEFAULTTABLESPACE_OID);
	list_databases(&listing, DEFAULTTABLESPACE_OID, "base");
	foreach(cell, links)
	{
		Oid tablespace = name_as_number(lfirst(cell));

		if (tablespace < FirstNormalObjectId)
			continue;
		list_relations(&listing, tablespace);
		list_databases(&listing, tablespace,
					   psprintf("pg_tblspc/%u/%s", tablespace, TABLESPACE_VERSION_DIRECTORY));
	}

	suspects = listing_remaining(&listing);
	foreach(cell, suspects)
		check_form(lfirst(cell));
	list_free(suspects);
	return listing;
}

/* The suspect of that name, cleared or not, or NULL if no such file was listed. */
Suspect *
listing_find(const Listing *listing, SuspectKind kind, Oid tablespace, Oid number)
{
	SuspectKey key = {kind, tablespace, number};

	return hash_search(listing->suspects, &key, HASH_FIND, NULL);
}

/* The suspects that have not been cleared. */
List *
listing_remaining(const Listing *listing)
{
	HASH_SEQ_STATUS scan;
	Suspect *suspect;
	List *remaining = NIL;

	hash_seq_init(&scan, listing->suspects);
	while ((suspect = hash_seq_search(&scan)) != NULL)
	{
		if (!suspect->cleared)
			remaining = lappend(remaining, suspect);
	}
	return remaining;
}

/* Could a session of another database have made one of the remaining suspects? */
bool
listing_reaches_other_databases(const Listing *listing)
{
	List *suspects = listing_remaining(listing);
	ListCell *cell;

	foreach(cell, suspects)
	{
		const Suspect *suspect = lfirst(cell);

		if (suspect->key.kind == SUSPECT_DATABASE ||
			suspect->key.tablespace == GLOBALTABLESPACE_OID)
			return true;
	}
	return false;
}

/*
 * Clear each suspect whose leading file is gone, or is not as it was listed.  An
 * inode's number is soon used again, so its time of change is compared as well.
 */
void
listing_clear_changed(const Listing *listing)
{
	List *suspects = listing_remaining(listing);
	ListCell *cell;

	foreach(cell, suspects)
	{
		Suspect *suspect = lfirst(cell);
		const struct stat *then = &suspect->identity;
		struct stat now;

		suspect->cleared = !look_at(suspect->path, &now) || now.st_dev != then->st_dev ||
						   now.st_ino != then->st_ino || now.st_size != then->st_size ||
						   now.st_ctim.tv_sec != then->st_ctim.tv_sec ||
						   now.st_ctim.tv_nsec != then->st_ctim.tv_nsec;
	}
}

/* The size of the files in a folder. */
int64
listing_folder_bytes(const char *folder)
{
	List *names = names_in(folder);
	int64 bytes = 0;
	ListCell *cell;

	foreach(cell, names)
	{
		char path[MAXPGPATH];
		struct stat status;

		CHECK_FOR_INTERRUPTS();
		snprintf(path, sizeof(path), "%s/%s", folder, (const char *) lfirst(cell));
		if (look_at(path, &status) && S_ISREG(status.st_mode))
			bytes += status.st_size;
	}
	list_free_deep(names);
	return bytes;
}
