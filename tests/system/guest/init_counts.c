/* The /init of a Linux guest that has no shell: runs /exact_counts and powers off. */
#include <err.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	pid_t child;

	if (getpid() != 1)
		errx(1, "this powers off, so it runs only as a guest's init");
	if (posix_spawn(&child, "/exact_counts", NULL, NULL, argv, environ))
		warnx("cannot start /exact_counts");
	else
		waitpid(child, NULL, 0);
	tcdrain(STDOUT_FILENO);
	reboot(RB_POWER_OFF);
	err(1, "reboot");
}
