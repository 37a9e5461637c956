/* Each command takes its own arguments, with its name first, and returns the exit status. */
#pragma once

int command_io(int count, char **arguments);
int command_lab(int count, char **arguments);
int command_trace(int count, char **arguments);
