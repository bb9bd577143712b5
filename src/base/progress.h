// Words that tell a person what is taking time. They go to standard error, and only if that is a
// terminal which can erase them and has this process in its foreground.
//
// A text is cut to fit a line, and shown as printable ASCII. An empty one erases the last.
#ifndef BASE_PROGRESS_H
#define BASE_PROGRESS_H

// Replaces the cursor's line.
void base_progress_line(const char *text);

// Replaces only what is right of the cursor, which stays in place. So neither that line nor one
// that a script has left unfinished is lost.
void base_progress_note(const char *text);

#endif
