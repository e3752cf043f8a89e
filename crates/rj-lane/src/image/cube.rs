//! How the faces of a cube map meet.

/// For each face, the axis and sign of its two coordinates. Its normal is axis `face / 2`.
const FACES: [[(usize, i64); 2]; 6] = [
    [(2, -1), (1, -1)],
    [(2, 1), (1, -1)],
    [(0, 1), (2, 1)],
    [(0, 1), (2, -1)],
    [(0, 1), (1, -1)],
    [(0, -1), (1, -1)],
];

/// The face and position of the texel that lies just beyond one edge of `face`.
pub fn across_edge(face: usize, position: [i64; 2], size: i64) -> (usize, [i64; 2]) {
    // In half texels from the cube's centre, so that faces are at `size` and texels at odd distances.
    let mut point = [0; 3];
    point[face / 2] = if face.is_multiple_of(2) { size - 1 } else { 1 - size };
    let mut next = face;
    for ((axis, sign), index) in FACES[face].into_iter().zip(position) {
        point[axis] = sign * (2 * index + 1 - size);
        if point[axis].abs() > size {
            next = 2 * axis + usize::from(point[axis] < 0);
        }
    }
    (next, FACES[next].map(|(axis, sign)| (sign * point[axis] + size - 1) / 2))
}
