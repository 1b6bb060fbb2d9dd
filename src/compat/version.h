/*
 * version.h
 *		Which servers we support.
 *
 * This folder holds every difference between the server versions.  The rest of
 * the code is written to the newest server's names, and these headers fill them
 * in on the older ones.  An unknown major version is refused: the fast paths
 * depend on internals that have to be read again for each.
 */
#ifndef FASTDROP_COMPAT_VERSION_H
#define FASTDROP_COMPAT_VERSION_H

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 200000
#error "pg_fastdrop supports PostgreSQL 15 to 19"
#endif

/*
 * The first minor release whose mdtruncate() takes both the old and the new
 * size.  An earlier one would read our old size as the new one.  And the
 * newest release that we were checked against, which "status" reports.
 */
#if PG_VERSION_NUM < 160000
#define OLDEST_SUPPORTED_RELEASE 150011
#define NEWEST_CHECKED_RELEASE 150018
#elif PG_VERSION_NUM < 170000
#define OLDEST_SUPPORTED_RELEASE 160007
#define NEWEST_CHECKED_RELEASE 160000
#elif PG_VERSION_NUM < 180000
#define OLDEST_SUPPORTED_RELEASE 170003
#define NEWEST_CHECKED_RELEASE 170012
#elif PG_VERSION_NUM < 190000
#define OLDEST_SUPPORTED_RELEASE 180000
#define NEWEST_CHECKED_RELEASE 180006
#else
#define OLDEST_SUPPORTED_RELEASE 190000
#define NEWEST_CHECKED_RELEASE 190000
#endif

#if PG_VERSION_NUM < OLDEST_SUPPORTED_RELEASE
#error "pg_fastdrop needs the headers of PostgreSQL 15.11, 16.7, 17.3 or a later minor release"
#endif

#endif /* FASTDROP_COMPAT_VERSION_H */
