/* Answers questions about the classes and compiled code of running processes. */
#pragma once

#include "worker/parent.h"

/* It takes the message's descriptor. */
void serve_runtime(const struct parent *parent, struct message *message);
