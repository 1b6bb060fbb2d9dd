/*
 * probe.h
 *		Named moments at which a test can stop, fail or kill a process.
 *
 * The test module stores a function in the rendezvous variable below.  Without
 * that module the variable stays NULL and a probe does nothing.
 */
#ifndef FASTDROP_PROBE_H
#define FASTDROP_PROBE_H

#define PROBE_RENDEZVOUS_NAME "pg_fastdrop probe"

typedef void (*ProbeHook)(const char *moment);

extern ProbeHook *fastdrop_probe_hook;

static inline void
probe(const char *moment)
{
	if (unlikely(*fastdrop_probe_hook != NULL))
		(*fastdrop_probe_hook)(moment);
}

#endif /* FASTDROP_PROBE_H */
