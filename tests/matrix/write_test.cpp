#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include <tessera/generate.hpp>
#include <tessera/io.hpp>

#include "support/support.hpp"

namespace tessera::test {
namespace {

namespace fs = std::filesystem;

class Write : public FolderTest {
 protected:
  Index files() const { return std::distance(fs::directory_iterator(folder), {}); }

  template <class T>
  void expect_round_trip(const fs::path& path) const {
    using Limits = std::numeric_limits<Real<T>>;
    DenseMatrix<T> dense = random_dense<T>(150, 120);
    dense(0, 0) = Limits::max();
    dense(1, 0) = -Limits::denorm_min();
    write_matrix(path, dense);
    EXPECT_TRUE(copy_of<T>(read_dense<T>(path).values()) == copy_of<T>(dense.values()));

    const SparseMatrix<T> sparse = blocked_band<T>({31, 17, 3, 2, 2});
    write_matrix(path, sparse);
    const SparseMatrix<T> back = read_sparse<T>(path);
    EXPECT_TRUE(copy_of(back.values()) == copy_of(sparse.values()));
    EXPECT_EQ(copy_of(back.view().row_indices), copy_of(sparse.view().row_indices));
    EXPECT_EQ(copy_of(back.view().column_starts), copy_of(sparse.view().column_starts));
  }

  const DenseMatrix<double> tenth{1, 1, {0.1}};
  const std::string tenth_text = "%%MatrixMarket matrix array real general\n1 1\n0.1\n";
};

/// Passes a limit on the size of files, and exits with 0 if the write throws.
[[noreturn]] void write_past_limit(const fs::path& path, void (*on_passing)(int)) {
  const rlimit limit{4096, 4096};
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, on_passing);
  const std::string message = refusal<Error>([&] { write_matrix(path, random_dense<double>(100, 100)); });
  _exit(message.find("cannot write") == std::string::npos ? 1 : 0);
}

TEST_F(Write, RoundTripsAreExactInFourTypes) {
  for (const char* name : {"a.mtx", "a.mtx.gz"}) {
    expect_round_trip<float>(folder / name);
    expect_round_trip<double>(folder / name);
    expect_round_trip<std::complex<float>>(folder / name);
    expect_round_trip<Complex>(folder / name);
  }
  EXPECT_TRUE(content_of(folder / "a.mtx.gz").starts_with("\x1f\x8b"));
}

TEST_F(Write, AViewSkipsItsStride) {
  DenseMatrix<float> A(2, 2, {1, 0.1F, 3, 4});
  write_matrix(folder / "a", A.view().block(1, 0, 1, 2));
  EXPECT_EQ(content_of(folder / "a"), "%%MatrixMarket matrix array real general\n1 2\n0.1\n4\n");
}

TEST_F(Write, BadPathsAreRefusedBeforeTheWork) {
  const OutputFile unused(folder / "unused");
  EXPECT_EQ(files(), 0);
  EXPECT_THAT(refusal([&] { return OutputFile(folder / "no" / "a"); }), HasSubstr("folder does not exist"));
  EXPECT_THAT(refusal([&] { return OutputFile(folder); }), HasSubstr("directory"));
  fs::permissions(file("old"), fs::perms::owner_read);
  EXPECT_THAT(refusal([&] { return OutputFile(folder / "a"); }), HasSubstr("read-only"));
}

TEST_F(Write, AReadOnlyFolderIsRefused) {
  if (geteuid() == 0) GTEST_SKIP() << "the superuser may write to any folder";
  fs::permissions(folder, fs::perms::owner_read | fs::perms::owner_exec);
  EXPECT_THAT(refusal([&] { return OutputFile(folder / "a"); }), HasSubstr("takes no new file"));
}

TEST_F(Write, AFailureLeavesTheOldFileAndNoLitter) {
  EXPECT_EXIT(write_past_limit(file("old"), SIG_IGN), testing::ExitedWithCode(0), "");
  EXPECT_EQ(content_of(folder / "a"), "old");
  EXPECT_EQ(files(), 1);
}

TEST_F(Write, AKillLeavesTheOldFile) {
  EXPECT_EXIT(write_past_limit(file("old"), [](int) { raise(SIGKILL); }), testing::KilledBySignal(SIGKILL),
              "");
  EXPECT_EQ(content_of(folder / "a"), "old");
}

TEST_F(Write, LinksAndPermissionsSurvive) {
  fs::permissions(file("old"), fs::perms{0640});
  fs::create_symlink("a", folder / "link");
  write_matrix(folder / "link", tenth);
  EXPECT_EQ(content_of(folder / "a"), tenth_text);
  EXPECT_EQ(fs::status(folder / "a").permissions(), fs::perms{0640});
}

TEST_F(Write, AFifoIsWrittenDirectly) {
  ASSERT_EQ(mkfifo((folder / "fifo").c_str(), 0600), 0);
  const int reader = open((folder / "fifo").c_str(), O_RDONLY | O_NONBLOCK);
  write_matrix(folder / "fifo", tenth);
  std::string text(tenth_text.size(), ' ');
  EXPECT_EQ(read(reader, text.data(), text.size()), std::ssize(text));
  EXPECT_EQ(text, tenth_text);
  close(reader);
}

TEST_F(Write, ARedirectedStreamKeepsItsEarlierOutput) {
  const int stream = open(file("earlier\n").c_str(), O_WRONLY | O_APPEND);
  write_matrix("/dev/fd/" + std::to_string(stream), tenth);
  close(stream);
  EXPECT_EQ(content_of(folder / "a"), "earlier\n" + tenth_text);
}

}  // namespace
}  // namespace tessera::test
