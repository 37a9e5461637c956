/* Closes descriptors that make the kernel wait for grace periods, without making the user wait. */
#pragma once

#include "base/vector.h"

typedef VECTOR(int) descriptor_vector;

/*
 * Gives the descriptors to a process that holds nothing else open. It closes `first`, and then
 * `last` by exiting, when it has already given up its memory. Where no process can be started,
 * they are closed here.
 */
void closer_hand_over(const descriptor_vector *first, const descriptor_vector *last);
