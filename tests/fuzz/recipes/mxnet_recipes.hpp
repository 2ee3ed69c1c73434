#pragma once

#include "recipe.hpp"

namespace fuzz {

/// A use of each op that weft imports, aliases and close kin aside.
inline const std::vector<std::string> mxnet_recipes = recipes_in(R"(
_copy|negative|abs|sign|square|floor|trunc|logical_not|round|rint|reciprocal|sqrt|rsqrt|cbrt|exp F(2,3)
log|log2|sin|tan|arctan|sinh|erf|degrees|relu|sigmoid|softsign|hard_sigmoid|zeros_like|shape_array F(2,3)
arcsin|arccos|arcsinh|arccosh|arctanh|erfinv|gammaln F(2,3)
Flatten|squeeze|transpose|SoftmaxActivation|LogisticRegressionOutput|Dropout|L2Normalization F(2,1,3)
elemwise_add|elemwise_div|_power|_hypot|_mod|_equal|_logical_xor|add_n|Concat|stack F(2,3) f(2,3)
broadcast_mul|broadcast_div|broadcast_maximum|broadcast_mod|broadcast_lesser F(2,3) f(1,3)
_plus_scalar|_rdiv_scalar|_power_scalar|_rmod_scalar|_greater_scalar F(2,3) scalar=2.5
clip F(2,3) a_min=-1 a_max=1
Cast F(2,3) dtype=int32
where f(2) F(2,3) f(2,3)
Activation F(2,3) act_type=softrelu
LeakyReLU F(2,3,4) f(3) act_type=prelu
LeakyReLU F(2,3) act_type=elu slope=0.5
softmax|softmin|log_softmax F(2,3) i(2) axis=-1 temperature=2 use_length=True
SoftmaxOutput F(2,3,4) F(2) multi_output=False preserve_shape=False
sum|mean|prod|max|min|nansum|norm F(2,3,4) axis=(0,2) keepdims=1 exclude=0
argmax|argmin|expand_dims|reverse F(2,3) axis=1
topk F(2,5) k=2 axis=1 ret_typ=both is_ascend=1 dtype=int64
FullyConnected F(2,3,4) f(5,12) f(5) num_hidden=5 flatten=1 no_bias=0
dot F(2,3) f(4,5,3) transpose_a=0 transpose_b=1
batch_dot F(5,2,3) f(5,4,3) transpose_b=1
_linalg_gemm2 F(5,2,3) f(5,4,3) transpose_b=1 axis=-2 alpha=2
_linalg_trsm F(2,3,3) f(2,4,3) rightside=1 transpose=0 lower=1 alpha=2
_linalg_potrf|_linalg_inverse|_linalg_det|_linalg_slogdet|_linalg_gelqf|_linalg_syevd F(2,3,3)
Convolution F(1,4,6,7) f(8,2,3,3) f(8) kernel=(3,3) stride=(1,1) pad=(1,1) dilate=(1,1) num_filter=8
  num_group=2; BatchNorm $1 f(8) f(8) f(8) f(8) fix_gamma=0; Pooling $1 kernel=(2,2)
Convolution F(1,9,4) f(4,3,1) kernel=(3,) stride=(2,) num_filter=4 num_group=4 no_bias=1 layout=NWC
Convolution F(1,2,4,5,6) f(7,2,3,3,3) f(7) kernel=(3,3,3) pad=(1,1,1) stride=(1,1,1) dilate=(1,1,1)
  num_filter=7
Deconvolution F(1,4,5,6) f(4,7,3,3) kernel=(3,3) stride=(2,2) pad=(1,1) adj=(1,1) dilate=(1,1)
  num_filter=7 num_group=1
Deconvolution F(1,4,5) f(4,7,3) f(7) kernel=(3,) stride=(2,) target_shape=(9,) num_filter=7 no_bias=0
Pooling F(1,4,6,7) kernel=(3,3) stride=(2,2) pad=(1,1) pool_type=avg pooling_convention=full
  count_include_pad=0
Pooling F(1,2,4,5,6) kernel=(2,2,2) stride=(1,1,1) pad=(1,0,1) pool_type=avg
Pooling F(1,4,6) kernel=(3,) stride=(2,) pool_type=lp p_value=2 pooling_convention=same
Pooling F(1,4,6,7) global_pool=1 pool_type=max layout=NHWC
Pooling_v1 F(1,4,6,7) kernel=(3,3) stride=(2,2) pad=(1,1) pool_type=avg pooling_convention=full
BatchNorm F(2,3,4) f(3) f(3) f(3) f(3) axis=1 eps=0.5 output_mean_var=1
LayerNorm F(2,3,4) f(3) f(3) axis=1 output_mean_var=1
InstanceNorm F(2,3,4) f(3) f(3) eps=0.1
GroupNorm F(1,4,3) f(2) f(2) num_groups=2
LRN F(1,4,2,2) nsize=3 alpha=0.5 beta=0.75
RNN F(3,5,2) f(32) f(1,5,4) mode=rnn_tanh state_size=4 num_layers=1
RNN F(3,5,1) f(16) f(1,5,1) f(1,5,1) mode=lstm state_size=1 num_layers=1 state_outputs=1
_zeros shape=(2,0,1); RNN F(3,5,1) f(24) $1 mode=gru state_size=1 num_layers=1 bidirectional=1
Reshape F(2,3,4) shape=(0,-1) reverse=0
Reshape F(2,3,4,5) shape=(-4,1,-1,-3,-2)
Reshape F(2,3,4) target_shape=(0,12) keep_highest=1
reshape_like F(2,6) f(3,2,5) lhs_begin=1 lhs_end=2 rhs_begin=0 rhs_end=2
transpose F(2,3,4) axes=(2,0,1)
SwapAxis F(2,3,4) dim1=0 dim2=2
depth_to_space|space_to_depth F(1,8,4,6) block_size=2
tile F(2,3) reps=(2,1,2)
repeat F(2,3) repeats=2 axis=1
broadcast_to F(2,1) shape=(0,3)
broadcast_axis F(2,1) axis=(1,) size=(3,)
broadcast_like F(2,1) f(3,4) lhs_axes=(1,) rhs_axes=(0,)
_zeros|_ones shape=(2,3) dtype=uint8
_full shape=(2,3) value=2 dtype=uint8
_arange start=1 stop=9 step=2 repeat=2 dtype=int32
numpy ; sum F(2,3); _ones shape=(); elemwise_add $1 $2
slice F(4,5) begin=(1,None) end=(3,0) step=(1,-2)
slice_axis F(4,5) axis=1 begin=1 end=-1
slice_like F(4,5) f(2,3) axes=(0,1)
SliceChannel F(2,3) num_outputs=3 axis=1 squeeze_axis=1; Concat $1 $1:2 dim=0
take F(4,5) f(3) axis=1 mode=wrap
pick F(4,5) f(4) axis=1 keepdims=1 mode=clip
Embedding F(2,3) f(4,5) input_dim=4 output_dim=5
one_hot F(2,3) depth=4 on_value=2 off_value=-1 dtype=int8
Pad F(1,2,4,5) pad_width=(0,0,0,0,1,2,3,1) mode=reflect
Pad F(1,2,4,5) pad_width=(0,0,0,0,1,2,3,1) mode=constant constant_value=2
Pad F(2,3) pad_width=(1,2,3,1) mode=edge
Crop F(1,2,6,7) h_w=(3,4) offset=(1,2) center_crop=0
UpSampling F(1,2,3,4) f(1,2,3,4) scale=2 sample_type=nearest multi_input_mode=sum
UpSampling F(1,3,5,6) f(3,1,4,4) scale=2 sample_type=bilinear
_contrib_BilinearResize2D F(1,2,3,4) height=5 width=7 align_corners=0
_contrib_BilinearResize2D F(1,2,3,4) scale_height=2 scale_width=1.5 mode=odd_scale
_contrib_AdaptiveAvgPooling2D F(1,2,5,6) output_size=(3,4)
)");

}  // namespace fuzz
