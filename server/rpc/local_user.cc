#include "server/rpc/local_user.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <re2/re2.h>

#include <array>
#include <fstream>
#include <string>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace autotune {
namespace {

// Writes an IPv6 address as the kernel's tables do: four words, each in the host's byte order.
std::string HexOf(const std::string& host) {
  std::array<uint32_t, 4> words{};
  const std::string mapped = host.find(':') == std::string::npos ? "::ffff:" + host : host;
  if (inet_pton(AF_INET6, mapped.c_str(), words.data()) != 1) return "";
  return absl::StrJoin(
      words, "", [](std::string* out, uint32_t word) { absl::StrAppendFormat(out, "%08X", word); });
}

}  // namespace

std::optional<uid_t> UserAt(absl::string_view peer, int port) {
  static const RE2 kPeer(R"(ipv[46]:(?:\[|%5B)?([\da-f.:]+?)(?:\]|%5D)?:(\d+))");
  static const RE2 kRow(R"(: (\w+):\w+ \w+:\w+ (\w+) \S+ \S+ \S+ +(\d+) +\d+ (\d+))");
  std::string host;
  int peer_port = 0;
  if (!RE2::FullMatch(std::string(peer), kPeer, &host, &peer_port)) return std::nullopt;
  const std::string wanted = HexOf(host);
  const std::string mapped_prefix = HexOf("0.0.0.0").substr(0, 24);
  const RE2 ports(absl::StrFormat(R"(:%04X \w+:%04X )", peer_port, port));
  std::optional<uid_t> user;
  for (const char* table : {"/proc/self/net/tcp", "/proc/self/net/tcp6"}) {
    std::ifstream rows(table);
    for (std::string row; std::getline(rows, row);) {
      std::string address;
      int state = 0;
      uid_t owner = 0;
      uint64_t inode = 0;
      if (!RE2::PartialMatch(row, ports) ||
          !RE2::PartialMatch(row, kRow, &address, RE2::Hex(&state), &owner, &inode) ||
          (address != wanted && mapped_prefix + address != wanted)) {
        continue;
      }
      // A socket that its process has closed is listed as root's.
      if (state != TCP_ESTABLISHED || inode == 0 || user.value_or(owner) != owner)
        return std::nullopt;
      user = owner;
    }
  }
  return user;
}

}  // namespace autotune
