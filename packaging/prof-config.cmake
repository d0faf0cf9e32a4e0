# find_package(prof) reads this from PREFIX/share/cmake/prof, wherever PREFIX has moved to.
if(NOT TARGET prof::prof)
    get_filename_component(prof_INCLUDE_DIR "${CMAKE_CURRENT_LIST_DIR}/../../../include" ABSOLUTE)
    add_library(prof::prof INTERFACE IMPORTED)
    set_target_properties(prof::prof PROPERTIES
        INTERFACE_INCLUDE_DIRECTORIES "${prof_INCLUDE_DIR}"
        INTERFACE_LINK_LIBRARIES $<$<PLATFORM_ID:Linux>:-pthread>)
endif()
