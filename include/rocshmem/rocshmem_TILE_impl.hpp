// AMD's name for <roc_shmem/tiles.hpp>.
#include <roc_shmem/tiles.hpp>

#include "rocshmem.hpp"
