/* HIP for the cpu platform: the runtime API, and in C++17 the kernel language too. */
#ifndef HIP_CPU_RUNTIME_H
#define HIP_CPU_RUNTIME_H

#include "hip_runtime_api.h"

#ifdef __cplusplus
/* HIP programs count on getting these, with their names in the global namespace as well as in std. */
#include <math.h>
#include <stdlib.h>
#include <algorithm>
#include <array>
#include <cassert>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <limits>
#include <thread>

#include "hip_cpu_atomics.h"
#include "hip_cpu_device.h"
#include "hip_cpu_launch.h"
#include "hip_vector_types.h"
#endif

#endif
