# The functions of a map. Their numbers in the proto follow this order, so a new one goes last. Each
# has the name and the meaning that it has in the Array API standard, unless its `doc` says more.
#
#   takes   the number of operands
#   domain  any; numbers (not bool); ordered (not complex); real (neither); bits (bool and
#           integers); floating, or real_floating, for which bool and integers become float64
#   gives   same (the default); real, for the type of a real part; complex; bool

copy: {takes: 1, domain: any, doc: The element itself.}
where: {takes: 3, domain: any, doc: "`b` where the bool `a` is true, and otherwise `c`."}
clip: {takes: 3, domain: real, doc: "`a`, held between `b` and `c`."}

add: {takes: 2, domain: numbers}
subtract: {takes: 2, domain: numbers}
multiply: {takes: 2, domain: numbers}
divide: {takes: 2, domain: floating}
floor_divide: {takes: 2, domain: real, doc: An integer over 0 gives 0.}
remainder: {takes: 2, domain: real, doc: "It has the sign of `b`. For integers, a `b` of 0 gives 0."}
pow: {takes: 2, domain: numbers, doc: "For integers, a negative `b` gives the power cut toward 0."}
negative: {takes: 1, domain: numbers}
reciprocal: {takes: 1, domain: floating}
square: {takes: 1, domain: numbers}
abs: {takes: 1, domain: numbers, gives: real}
sign: {takes: 1, domain: numbers}
maximum: {takes: 2, domain: ordered}
minimum: {takes: 2, domain: ordered}

equal: {takes: 2, domain: any, gives: bool}
not_equal: {takes: 2, domain: any, gives: bool}
less: {takes: 2, domain: ordered, gives: bool}
less_equal: {takes: 2, domain: ordered, gives: bool}
greater: {takes: 2, domain: ordered, gives: bool}
greater_equal: {takes: 2, domain: ordered, gives: bool}
isfinite: {takes: 1, domain: any, gives: bool}
isinf: {takes: 1, domain: any, gives: bool}
isnan: {takes: 1, domain: any, gives: bool}
signbit: {takes: 1, domain: real_floating, gives: bool}

bitwise_and: {takes: 2, domain: bits, doc: "For bool, this and the next three are the logical ones."}
bitwise_or: {takes: 2, domain: bits}
bitwise_xor: {takes: 2, domain: bits}
bitwise_invert: {takes: 1, domain: bits}

real: {takes: 1, domain: numbers, gives: real}
imag: {takes: 1, domain: numbers, gives: real}
conj: {takes: 1, domain: numbers}
complex: {takes: 2, domain: real_floating, gives: complex, doc: a + i b.}

ceil: {takes: 1, domain: real}
floor: {takes: 1, domain: real}
trunc: {takes: 1, domain: real}
round: {takes: 1, domain: numbers, doc: Halves go to the even neighbour.}
copysign: {takes: 2, domain: real_floating}
nextafter: {takes: 2, domain: real_floating}

sqrt: {takes: 1, domain: floating}
exp: {takes: 1, domain: floating}
expm1: {takes: 1, domain: floating}
log: {takes: 1, domain: floating}
log1p: {takes: 1, domain: floating}
log2: {takes: 1, domain: floating}
log10: {takes: 1, domain: floating}
logaddexp: {takes: 2, domain: real_floating}
hypot: {takes: 2, domain: real_floating}
sin: {takes: 1, domain: floating}
cos: {takes: 1, domain: floating}
tan: {takes: 1, domain: floating}
asin: {takes: 1, domain: floating}
acos: {takes: 1, domain: floating}
atan: {takes: 1, domain: floating}
atan2: {takes: 2, domain: real_floating}
sinh: {takes: 1, domain: floating}
cosh: {takes: 1, domain: floating}
tanh: {takes: 1, domain: floating}
asinh: {takes: 1, domain: floating}
acosh: {takes: 1, domain: floating}
atanh: {takes: 1, domain: floating}
