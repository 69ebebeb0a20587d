/* unplug MOUNTPOINT: stops the ext4 or XFS mounted there at once, losing whatever it has not been asked to
 * sync. */
#include "check.h"

#include <stdint.h>
#include <sys/ioctl.h>

#define SHUT_DOWN _IOR('X', 125, uint32_t)
#define NO_LOG_FLUSH 2

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	int dir = open_in(AT_FDCWD, argv[1], O_DIRECTORY);

	/* Or a failed mount would cost the machine its own disk. */
	CHECK(stat_in(dir, "").st_dev != stat_in(dir, "..").st_dev);
	CHECK(ioctl(dir, SHUT_DOWN, &(uint32_t){NO_LOG_FLUSH}) == 0);
	return 0;
}
