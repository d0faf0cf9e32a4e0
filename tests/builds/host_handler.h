/* Apart from disabled.c, because it needs the POSIX that strict mode hides there. */
#ifndef HOST_HANDLER_H
#define HOST_HANDLER_H

void install_host_handler(int signo);
int host_handler_is_intact(int signo);

#endif
