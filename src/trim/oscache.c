/*
 * oscache.c
 *		Advice to the kernel about a range of a heap's blocks.
 *
 * Advice changes no data, so failures are ignored, and where there is no
 * posix_fadvise() none is given.
 */
#include "postgres.h"

#include <fcntl.h>

#include "storage/fd.h"

#include "relfile/relfile.h"
#include "trim/oscache.h"

/* Linux cuts a request to read ahead down to the device's read-ahead size, by default this. */
#define PREFETCH_PIECE_BLOCKS Max(128 * 1024 / BLCKSZ, 1)

#ifdef USE_POSIX_FADVISE
static void
advise(Relation rel, BlockNumber first, BlockNumber end, BlockNumber piece, int advice)
{
	while (first < end)
	{
		BlockNumber offset = first % RELSEG_SIZE;
		BlockNumber count = Min(end - first, RELSEG_SIZE - offset);
		char path[MAXPGPATH];
		int fd;

		files_segment_path(path, rel->rd_locator, rel->rd_backend, MAIN_FORKNUM,
						   first / RELSEG_SIZE);
		fd = OpenTransientFile(path, O_RDONLY | PG_BINARY);
		if (fd < 0)
			return;
		for (BlockNumber done = 0; done < count; done += piece)
			(void) posix_fadvise(fd, (off_t) (offset + done) * BLCKSZ,
								 (off_t) Min(piece, count - done) * BLCKSZ, advice);
		(void) CloseTransientFile(fd);
		first += count;
	}
}
#endif

/* Start reading the blocks, unless the first is in the server's cache and so likely are the rest. */
void
oscache_prefetch(Relation rel, BlockNumber first, BlockNumber end)
{
#ifdef USE_POSIX_FADVISE
	if (first < end && PrefetchBuffer(rel, MAIN_FORKNUM, first).initiated_io)
		advise(rel, first, end, PREFETCH_PIECE_BLOCKS, POSIX_FADV_WILLNEED);
#endif
}

/* Ask the kernel to drop its copies of the blocks from "first" up to "end". */
void
oscache_evict(Relation rel, BlockNumber first, BlockNumber end)
{
#ifdef USE_POSIX_FADVISE
	advise(rel, first, end, RELSEG_SIZE, POSIX_FADV_DONTNEED);
#endif
}
