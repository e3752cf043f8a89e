// What a process takes from the host, together with its daemon and the device process if it has them.
#pragma once
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

struct Usage {
  // Mapped libraries are left out: their share depends on what else runs.
  double mib = 0;
  long descriptors = 0, threads = 0, mappings = 0;

  Usage() {
    add("self");
    if (const char* daemon = std::getenv("ROCJITSU_DAEMON_PID")) {
      add(daemon);
      std::ifstream children(std::string("/proc/") + daemon + "/task/" + daemon + "/children");
      for (std::string child; children >> child;) add(child);
    }
  }

 private:
  void add(const std::string& pid) {
    std::string folder = "/proc/" + pid;
    std::ifstream rollup(folder + "/smaps_rollup"), maps(folder + "/maps");
    for (std::string word; rollup >> word;)
      if (double kib; (word == "Pss_Anon:" || word == "Pss_Shmem:") && rollup >> kib) mib += kib / 1024;
    for (std::string line; std::getline(maps, line);) ++mappings;
    descriptors += std::distance(std::filesystem::directory_iterator(folder + "/fd"), {});
    threads += std::distance(std::filesystem::directory_iterator(folder + "/task"), {});
  }
};
