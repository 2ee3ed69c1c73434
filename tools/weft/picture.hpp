#pragma once

#include <string>

#include <weft/draw/picture.hpp>

#include "command.hpp"
#include "graph_file.hpp"

namespace weft::command {

inline constexpr Option depth_option{"--depth", "N",
                                     "In a picture, show N levels of scopes; by default, 80 boxes", 0, 1000};
inline constexpr Option passes_option{"--passes", "",
                                      "In a picture, group the ops by the passes that would run them"};
inline constexpr Option every_repeat_option{"--every-repeat", "",
                                            "In a picture, draw each block of a run of equal ones"};

/// Whether a file's name asks for a picture.
bool names_picture(const std::string& path);

PictureOptions picture_options(const Arguments& arguments);

/// Draws a file by scope, with the shapes that follow from `--shape`. `subject` may bring passes.
void draw_file(GraphFile file, const std::string& out, detail::Subject subject, const Arguments& arguments);

/// `weft convert`, where OUT names a picture.
void convert_to_picture(const Arguments& arguments);

}  // namespace weft::command
