#include "server/rpc/local_user.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "tests/support/testing.h"

namespace autotune {
namespace {

int PortOf(int fd) {
  sockaddr_in address{};
  socklen_t size = sizeof(address);
  getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

TEST(LocalUser, OwnsAConnectionOnlyWhileItIsOpen) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  ASSERT_GE(server, 0);
  ASSERT_EQ(bind(server, reinterpret_cast<sockaddr*>(&address), sizeof(address)), 0);
  ASSERT_EQ(listen(server, 1), 0);
  const int port = PortOf(server);
  address.sin_port = htons(port);
  const int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  ASSERT_GE(client, 0);
  ASSERT_EQ(connect(client, reinterpret_cast<sockaddr*>(&address), sizeof(address)), 0);
  const std::string end = absl::StrCat(":", PortOf(client));

  for (const char* host : {"ipv4:127.0.0.1", "ipv6:%5B::ffff:127.0.0.1%5D"})
    EXPECT_EQ(UserAt(host + end, port), geteuid()) << host;
  EXPECT_EQ(UserAt("ipv4:127.0.0.2" + end, port), std::nullopt);
  EXPECT_EQ(UserAt("ipv4:127.0.0.1" + end, port ^ 1), std::nullopt);
  EXPECT_EQ(UserAt("fd:7", port), std::nullopt);
  close(client);
  EXPECT_EQ(UserAt("ipv4:127.0.0.1" + end, port), std::nullopt);
  close(server);
}

}  // namespace
}  // namespace autotune
