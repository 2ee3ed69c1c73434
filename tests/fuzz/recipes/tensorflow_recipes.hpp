#pragma once

#include "recipe.hpp"

namespace fuzz {

/// A use of each op that weft imports, aliases aside.
inline const std::vector<std::string> tensorflow_recipes = recipes_in(R"(
Abs|Neg|Sign|Floor|Ceil|Round|Square|Sqrt|Rsqrt|Reciprocal|Exp|Expm1|Log|Log1p|Sin|Cos|Tan|Tanh F(2,3)
Erf|Erfc|IsNan|IsInf|IsFinite|Relu|Relu6|Sigmoid|Softplus|Softsign|Elu|Selu|Softmax|LogSoftmax F(2,3)
Asin|Acos|Atan|Sinh|Cosh|Asinh|Acosh|Atanh|Erfinv|Ndtri|Lgamma|Digamma F(2,3)
Polygamma 1 F(2,3)
Xlogy|NextAfter F(2,3) f(3)
BitwiseAnd|BitwiseOr|BitwiseXor|Invert|LeftShift|RightShift I(2,3) 3
Identity|StopGradient|PreventGradient|CheckNumerics|PlaceholderWithDefault|ZerosLike|OnesLike F(-1,3)
Shape|Size|Rank|Where|Squeeze F(2,1,3)
Add|Sub|Mul|RealDiv|DivNoNan|Pow|Atan2|Minimum|Maximum|SquaredDifference|Equal|Less|GreaterEqual F(2,3) f(3)
Div|Mod|FloorMod|FloorDiv|TruncateDiv|Mul|Pow I(2,3) -2
MulNoNan|Mod|FloorMod|ReluGrad|Relu6Grad|LeakyReluGrad|EluGrad F(2,3) f(2,3)
TanhGrad|SigmoidGrad|SqrtGrad|RsqrtGrad|ReciprocalGrad F(2,3) f(2,3)
BiasAddGrad F(2,3)
InvertPermutation [2,0,1]
DynamicStitch [0,3] [1] F(2,3) f(1,3)
MatrixBandPart F(2,3,4) 1 -1
Equal|NotEqual F(2) f(3) incompatible_shape_error=false
Dequantize I(2,3) f(3) f(3) mode=MIN_FIRST axis=1
AddN|ClipByValue|IdentityN|ShapeN F(2,3) f(2,3) f(2,3)
LogicalAnd|LogicalOr|LogicalNot B(2,3) b(3)
Select|SelectV2 B(2) F(2,2) f(2,2)
LeakyRelu F(2,3) alpha=0.5
Cast F(2,3) DstT=:h
Cast F(2,3) DstT=:i
EnsureShape F(2,3) shape=(2,-1)
Sum|Prod|Max|Min|Mean F(2,3,4) [0,2] keep_dims=true
Sum|Max|Mean I(2,3,4) [1]
All|Any B(2,3) [1]
ArgMax|ArgMin|ExpandDims|TopKV2 F(2,3) 1
Cumsum F(2,3) 1 exclusive=true reverse=true
SoftmaxCrossEntropyWithLogits F(2,3) f(2,3)
SparseSoftmaxCrossEntropyWithLogits F(2,3) i(2)
Fill [2,3] 0.5
Range 1 9 2
Range 0.5 9.0 2.5
RandomUniform|RandomStandardNormal [2,3] dtype=:f seed=1
OneHot I(2,3) 4 1.5 0.5 axis=1
Reshape|BroadcastTo|Tile F(2,3) [2,3]
Shape F(-1,3); Reshape F(6) $1
Reshape F(2,3,4) [-1,4]
Transpose F(2,3,4) [2,0,1]
Squeeze F(2,1,3) squeeze_dims=[1]
Pack F(2,3) f(2,3) axis=1
ConcatV2 F(2,3) f(2,4) 1
Concat 1 F(2,3) f(2,4)
Pad|MirrorPad F(2,3) [1,0|1,2]
PadV2 F(2,3) [1,0|1,2] 0.5
StridedSlice F(4,5,3) [1,4] [3,0] [1,-2] begin_mask=0 end_mask=2 ellipsis_mask=0 new_axis_mask=0
StridedSlice F(4,5,3) [0,1,0] [0,2,0] [1,1,1] ellipsis_mask=1 shrink_axis_mask=2 new_axis_mask=4
Slice F(4,5) [1,2] [2,-1]
Split 1 F(2,6) num_split=3
SplitV F(2,6) [1,-1,2] 1 num_split=3
Unpack F(2,3) axis=1 num=3
ReverseV2 F(2,3) [1]
GatherV2 F(2,3,4) I(2,5) 2 batch_dims=1
GatherV2 F(2,3,4) [0,2] 1
GatherNd F(2,3,4) [0,1|1,2]
TensorScatterAdd F(2,3,4) [0,1|1,2] F(2,4)
TensorScatterUpdate F(2,3,4) [0,1|1,2] F(2,4)
Roll F(2,3) [1,-4] [0,1]
SpaceToBatchND F(1,4,6,3) [2,2] [1,1|0,0]
BatchToSpaceND F(4,3,5,1) [2,2] [1,1|0,0]
DepthToSpace|SpaceToDepth F(1,4,4,8) block_size=2 data_format=NHWC
ResizeBilinear|ResizeNearestNeighbor F(1,3,4,2) [5,7] align_corners=true half_pixel_centers=false
MatMul F(2,3) f(4,3) transpose_b=true; BiasAdd $1 f(4); Relu $1
MatMul I(3,2) i(3,4) transpose_a=true
BatchMatMulV2 F(5,2,3) F(1,4,3) adj_y=true
Einsum F(2,3,4) f(4,5) equation=abc,cd->dab
Einsum F(2,3,4) F(1,4) equation=...bc,...c->b...
Einsum I(2,3) equation=ab->b
BroadcastArgs|BroadcastGradientArgs [2,1] [4,1,3]
MatrixSolve|MatrixTriangularSolve F(2,3,3) F(2,3,4) adjoint=true
Cholesky|MatrixInverse|MatrixDeterminant|LogMatrixDeterminant|SelfAdjointEigV2 F(2,3,3)
Qr|Svd F(2,13,3) full_matrices=false
BatchMatMulV3 I(2,3) f(3,4) Tout=:f
Conv2D|DepthwiseConv2dNative F(1,6,7,2) f(3,3,2,4) strides=[1,1,1,1] padding=SAME dilations=[1,1,1,1]
Conv2D F(1,4,6,7) f(2,3,2,8) strides=[1,1,2,2] padding=EXPLICIT explicit_paddings=[0,0,0,0,1,2,2,1]
  data_format=NCHW; MaxPool $1 ksize=[1,1,2,2] strides=[1,1,1,1] padding=SAME data_format=NCHW
Pad F(1,6,7,2) [0,0|1,1|1,1|0,0]; Conv2D $1 f(3,3,2,4) strides=[1,1,1,1] padding=VALID;
  FusedBatchNormV3 $1 f(4) f(4) f(4) f(4) is_training=false epsilon=0.5; Relu $1
Conv2DBackpropInput [1,6,8,2] f(3,3,2,5) F(1,3,4,5) strides=[1,2,2,1] padding=SAME dilations=[1,1,1,1]
MaxPool|AvgPool F(1,6,7,4) ksize=[1,3,3,1] strides=[1,2,2,1] padding=SAME
MaxPoolV2 F(1,6,7,4) [1,1,1,2] [1,1,1,2] padding=VALID
FusedBatchNorm F(1,2,3,4) f(4) f(4) f(4) f(4) exponential_avg_factor=0.5
QuantizeAndDequantizeV2 F(2,3) -1.5 1.5 num_bits=8 range_given=true round_mode=HALF_UP
QuantizeAndDequantizeV3 F(2,3) f(3) f(3) 4 axis=1 range_given=false
Assert 1 'text F(5) summarize=3; Neg F(2) ^$1
Switch F(2,3) B(); Neg $1; Square $2:1; Merge $1 $2
VariableV2 f(2,3) dtype=:f shape=(2,3); AssignAdd $1 F(2,3); IsVariableInitialized $2
VarHandleOp dtype=:f shape=(2,3); AssignVariableOp $1 F(2,3); ReadVariableOp $2 ^$1 dtype=:f
VarHandleOp f(2,3) dtype=:f shape=(2,3); ResourceGather $1 I(4) dtype=:f
Enter 0.5 frame_name=a; Enter 4.5 frame_name=a is_constant=true; Merge $2 $-6; Less $1 $2; LoopCond $1;
  Switch $3 $1; Identity $1:1; Add $1 $6; NextIteration $1; Exit $4
def f 1; Square $1; return $1; PartitionedCall F(2,3) f=@f; f $1
def t 1; Neg $1; return $1; def e 1; return $1; If B() F(2,3) then_branch=@t else_branch=@e
def t 1; Neg $1; return $1; def e 1; return $1; Case I() F(2,3) branches=[@t,e]
def c 2; Less $2 3.5; return $1; def b 2; Add $2 1.5; Tanh $2; return $2 $1;
  While 0.5 F(2,3) cond=@c body=@b
TensorArrayV3 3 dynamic_size=true; TensorArrayWriteV3 $1 1 F(2) $1:1; TensorArrayGatherV3 $2 [0,1] $1
TensorArrayV3 2; TensorArrayScatterV3 $1 [1,0] F(2,3) $1:1; TensorArrayReadV3 $2 0 $1;
  TensorArraySizeV3 $3 $2
TensorListReserve [2] 3; TensorListSetItem $1 1 F(2) resize_if_index_out_of_bounds=true;
  TensorListStack $1 [2] element_dtype=:f
TensorListFromTensor F(2,3) [3]; TensorListPushBack $1 f(3); TensorListGather $1 [2,0] [3]
EmptyTensorList [2] 3; TensorListLength $1; TensorListStack $2 [2] element_dtype=:f
TensorListReserve [2] 3; TensorListGetItem $1 0 [2] element_dtype=:f
)");

}  // namespace fuzz
