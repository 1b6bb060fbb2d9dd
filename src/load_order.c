/*
 * load_order.c
 *		Where this library was loaded from, and where it stands among the others.
 *
 * Citus is known by name, because it stops the server if a library before it has
 * set a hook on statements.  Beside it we are never first, wherever we are listed.
 */
#include "postgres.h"

#include <dlfcn.h>

#include "common/string.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/varlena.h"

#include "load_order.h"

/* A library's name without its folder and suffix. */
static char *
bare_name(const char *path)
{
	const char *slash = last_dir_separator(path);
	char *name = pstrdup(slash != NULL ? slash + 1 : path);

	if (pg_str_endswith(name, DLSUFFIX))
		name[strlen(name) - strlen(DLSUFFIX)] = '\0';
	return name;
}

/* The library's place in the list, or -1. */
static int
position(List *libraries, const char *path)
{
	ListCell *cell;

	foreach(cell, libraries)
	{
		if (strcmp(bare_name(lfirst(cell)), bare_name(path)) == 0)
			return foreach_current_index(cell);
	}
	return -1;
}

/* Call this while being preloaded, before any of our hooks is set. */
LoadOrder
load_order_find(void)
{
	static const char inside_this_library = 0;
	Dl_info self;
	List *libraries = NIL;
	int ours;
	int citus;

	if (dladdr(&inside_this_library, &self) == 0)
		elog(ERROR, "could not find the path of the pg_fastdrop library");

	/* The server has parsed this list already. */
	(void) SplitDirectoriesString(pstrdup(shared_preload_libraries_string), ',', &libraries);
	ours = position(libraries, self.dli_fname);
	citus = position(libraries, "citus");

	return (LoadOrder){
		.own_path = self.dli_fname,
		.first = ours == 0 && citus < 0 && ProcessUtility_hook == NULL,
		.with_citus = citus >= 0,
		.before_citus = citus > ours,
	};
}
