/* Preloaded into a client: its connections to the ports in FAR_PORTS, written as ",1,2,", go to the relay of
 * link.py. A client learns a region server's port from the cluster, so no setting could lead it there. */
#include <asm/byteorder.h>
#include <linux/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    IPV4_FAMILY = 2,
};

int connect(int fd, const struct sockaddr_in *address, unsigned len);

int connect(int fd, const struct sockaddr_in *address, unsigned len)
{
    const char *far_ports = getenv("FAR_PORTS");
    char port[sizeof ",65535,"];
    (void)snprintf(port, sizeof port, ",%u,", (unsigned)__be16_to_cpu(address->sin_port));
    if (address->sin_family != IPV4_FAMILY || far_ports == NULL || strstr(far_ports, port) == NULL)
        return (int)syscall(SYS_connect, fd, address, len);
    struct sockaddr_in relay = *address;
    relay.sin_addr.s_addr = __cpu_to_be32(INADDR_LOOPBACK + 1);
    return (int)syscall(SYS_connect, fd, &relay, len);
}
