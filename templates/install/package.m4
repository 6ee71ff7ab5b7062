# What describes an installed library to pkg-config and CMake.

# PKG_CONFIG(prefix, library folder under it, version, flags for threads)
DEFINE(«PKG_CONFIG», 4, «TEXT(«
prefix=$1
includedir=${prefix}/include
libdir=${prefix}/$2

Name: LIBRARY_NAME
Description: Tensor kernels, written by einsmith
Version: $3
Cflags: -I${includedir}
Libs: -L${libdir} -l«»LIBRARY_NAME
Libs.private: $4
»)»)

# CMAKE_CONFIG(way from the library folder up to the prefix, shared file, its soname, threads)
DEFINE(«CMAKE_CONFIG», 4, «TEXT(«
#[[ Written by einsmith. LIBRARY_NAME::LIBRARY_NAME is the shared library, LIBRARY_NAME::static the archive. ]]
if(TARGET LIBRARY_NAME::LIBRARY_NAME)
  return()
endif()
get_filename_component(_es_libdir "${CMAKE_CURRENT_LIST_DIR}/../.." REALPATH)
get_filename_component(_es_include "${_es_libdir}/$1/include" ABSOLUTE)

add_library(LIBRARY_NAME::LIBRARY_NAME SHARED IMPORTED)
set_target_properties(LIBRARY_NAME::LIBRARY_NAME PROPERTIES
  IMPORTED_LOCATION "${_es_libdir}/$2"
  IMPORTED_SONAME "$3"
  INTERFACE_INCLUDE_DIRECTORIES "${_es_include}")

add_library(LIBRARY_NAME::static STATIC IMPORTED)
set_target_properties(LIBRARY_NAME::static PROPERTIES
  IMPORTED_LOCATION "${_es_libdir}/lib«»LIBRARY_NAME.a"
WHEN($4, «
  INTERFACE_LINK_OPTIONS -fopenmp
»)
  INTERFACE_INCLUDE_DIRECTORIES "${_es_include}")
»)»)

# CMAKE_VERSION_FILE(version, major number, bytes in a pointer)
DEFINE(«CMAKE_VERSION_FILE», 3, «TEXT(«
#[[ Written by einsmith. A version serves a request for an earlier one with its major number, or for
    a range that it is in. ]]
set(PACKAGE_VERSION $1)
if(PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE FALSE)
elseif(PACKAGE_FIND_VERSION_RANGE)
  if(PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION_MAX OR
     (PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION_MAX AND
      PACKAGE_FIND_VERSION_RANGE_MAX STREQUAL "INCLUDE"))
    set(PACKAGE_VERSION_COMPATIBLE TRUE)
  endif()
elseif(PACKAGE_FIND_VERSION_MAJOR EQUAL $2)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
if(CMAKE_SIZEOF_VOID_P AND NOT CMAKE_SIZEOF_VOID_P EQUAL $3)
  set(PACKAGE_VERSION_UNSUITABLE TRUE)
endif()
»)»)
