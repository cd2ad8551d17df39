/* Preloaded into YARN, whose shuffle service and application masters listen on every interface, whatever
 * their settings say. */
#include <asm/byteorder.h>
#include <linux/in.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    IPV4_FAMILY = 2,
};

int bind(int fd, const struct sockaddr_in *address, unsigned len);

int bind(int fd, const struct sockaddr_in *address, unsigned len)
{
    if (address->sin_family != IPV4_FAMILY || address->sin_addr.s_addr != INADDR_ANY)
        return (int)syscall(SYS_bind, fd, address, len);
    struct sockaddr_in loopback = *address;
    loopback.sin_addr.s_addr = __cpu_to_be32(INADDR_LOOPBACK);
    return (int)syscall(SYS_bind, fd, &loopback, len);
}
