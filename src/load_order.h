/*
 * load_order.h
 *		Where this library was loaded from, and where it stands among the others.
 */
#ifndef FASTDROP_LOAD_ORDER_H
#define FASTDROP_LOAD_ORDER_H

typedef struct LoadOrder
{
	const char *own_path; /* the very string by which the server knows this library */
	bool first;			  /* will our hooks be the last to run before the server's own code? */
	bool with_citus;
	bool before_citus;
} LoadOrder;

extern LoadOrder load_order_find(void);

#endif /* FASTDROP_LOAD_ORDER_H */
