/* Removing folders of temporary files. */
#ifndef OFFLOAD_CORE_FOLDER_H
#define OFFLOAD_CORE_FOLDER_H

/* With all that it holds, as far as that is possible. Links are not followed. */
void folder_remove(const char *path);

#endif
